import pytest

from benchmarks.repair.swe_bench import ListedTests
from tests.support.projects import tree_of

CART = "tests/shop/test_cart.py"
TILL, UNLISTED = "tests/shop/test_till.py", "tests/old/shop/test_cart.py"
CLASSES = '''
    class Cart:
        def test_total(self):
            """
            Prices are added up, and
            then rounded.
            """

    class SaleCart(Cart):
        pass

    class EmptyCart(Cart):
        def test_total(self):
            pass
'''
TREE = tree_of({CART: CLASSES, TILL: "", UNLISTED: ""})
TOTAL, SALE, EMPTY = (f"{CART}::{kind}::test_total" for kind in ("Cart", "SaleCart", "EmptyCart"))
CASES = [f"{TILL}::test_sum[{case}]" for case in ("a + b", "a - b", "ab")]
OPEN = [f"{file}::test_open" for file in (CART, TILL)]


@pytest.mark.parametrize(
    ("name", "files", "tests"),
    [
        (TOTAL, [CART], [TOTAL]),
        (CASES[0], [TILL], CASES[:1]),
        (f"{TILL}::test_sum[a", [TILL], CASES[:2]),
        ("test_total (shop.test_cart.SaleCart)", [CART], [SALE]),
        ("test_total (shop.test_cart.Cart.test_total)", [CART], [TOTAL]),
        ("Prices are added up, and", [CART, TILL], [TOTAL, SALE]),
        ("test_open", [CART, TILL], OPEN),
        ("test_total (shop.absent.Cart)", [CART, TILL], []),
    ],
)
def test_a_name_gives_the_files_to_run_and_the_ids_it_stands_for(name, files, tests):
    listed = ListedTests([name], TREE, list(TREE), changed=[CART, TILL, "tests/prices.txt"])

    assert listed.files == files
    assert listed.among([TOTAL, SALE, EMPTY, *CASES, *OPEN]) == {name: tests}
