//! What axum and tonic ask of a listener.

#[cfg(feature = "axum")]
mod for_axum {
    use crate::listener::{Connection, Listener};
    use axum::serve::{ListenerExt, TapIo};
    use std::{io, net::SocketAddr};

    impl axum::serve::Listener for Listener {
        type Io = Connection;
        type Addr = SocketAddr;

        fn accept(&mut self) -> impl Future<Output = (Connection, SocketAddr)> + Send {
            Listener::accept(self)
        }

        fn local_addr(&self) -> io::Result<SocketAddr> {
            Listener::local_addr(self)
        }
    }

    impl Listener {
        /// Makes it fit `into_make_service_with_connect_info::<SocketAddr>()`. axum gives that only to its own listeners
        /// and to those that have been through `tap_io`, which will do as well.
        ///
        /// ```no_run
        /// # async fn serve(socket: tokio::net::TcpListener, app: axum::Router) -> std::io::Result<()> {
        /// let shed = tower_shed::ShedLayer::new();
        /// let listener = shed.listener(socket).with_connect_info();
        /// axum::serve(listener, app.layer(shed).into_make_service_with_connect_info::<std::net::SocketAddr>()).await
        /// # }
        /// ```
        pub fn with_connect_info(self) -> TapIo<Self, fn(&mut Connection)> {
            self.tap_io(|_| ())
        }
    }
}

#[cfg(feature = "tonic")]
impl tonic::transport::server::Connected for super::Connection {
    type ConnectInfo = tonic::transport::server::TcpConnectInfo;

    fn connect_info(&self) -> Self::ConnectInfo {
        (**self).connect_info()
    }
}
