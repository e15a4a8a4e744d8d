//! What a snapshot says of a named bottleneck. Those belong to the process, so each test has one of its own.

use crate::support::incidents::{Shop, USUAL, line};
use crate::*;

fn named() -> Shop {
    Shop { bottleneck: Some(Bottleneck::new("db")), ..Shop::default() }
}

#[test]
fn it_is_named_with_the_route_that_floods_it() {
    alone("explain::it_is_named_with_the_route_that_floods_it", || {
        paused().block_on(async {
            let (shop, other) = (named(), ShedLayer::new().handle());
            let seen_by_other = async {
                sleep(secs(10)).await;
                other.snapshot()
            };
            let flood = [USUAL[0], USUAL[1], ("/report", "cedar", 100)];
            let (snapshot, other) = tokio::join!(shop.suffer(ShedLayer::new(), flood), seen_by_other);
            line(&snapshot, "Saturated: the bottleneck `db`");
            line(&snapshot, "Routes: /report is");
            assert!(line(&snapshot, "Refusing").contains("/s (overloaded)"));
            assert!(other.saturated[0].routes.is_empty(), "another layer cannot name them");
        });
    });
}

#[test]
fn a_row_lock_behind_it_is_blamed_on_the_holder() {
    alone("explain::a_row_lock_behind_it_is_blamed_on_the_holder", || {
        let shop = Shop { row_lock: Some((1, secs(60))), ..named() };
        let snapshot = paused().block_on(shop.suffer(ShedLayer::new(), USUAL));
        assert!(line(&snapshot, "S").contains(": /order "));
    });
}
