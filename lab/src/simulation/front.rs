//! What stands in front of the service.

use tower_shed::ShedLayer;

#[derive(Clone, Debug)]
pub enum Front {
    Bare,
    /// It is told each request's bottleneck and that bottleneck's size.
    Oracle,
    Layer(ShedLayer),
}

impl Front {
    pub fn shed() -> Self {
        Self::Layer(ShedLayer::new())
    }
}
