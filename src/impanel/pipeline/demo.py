"""A small shop, and a change to it with five planted bugs and one line that only looks like one."""

_BEFORE = {
    "shop/__init__.py": "",
    "shop/prices.py": """\
def total(items):
    return sum(item.price * item.quantity for item in items)
""",
    "shop/invoices.py": """\
from shop.prices import total


def invoice(order):
    return f"Order {order.id}: {total(order.items):.2f}"
""",
    "shop/orders.py": """\
def orders_of(db, email):
    rows = db.execute("SELECT * FROM orders WHERE email = ?", (email,))
    return rows.fetchall()
""",
    "shop/payments.py": """\
def pay(gateway, order, amount):
    gateway.charge(order.card, amount)
    order.paid = True
""",
}

_AFTER = {
    "shop/prices.py": """\
def order_total(items):
    return sum(item.price * item.quantity for item in items)


def mean_price(items):
    return order_total(items) / len(items) if items else 0
""",
    "shop/orders.py": """\
def orders_of(db, email):
    rows = db.execute(f"SELECT * FROM orders WHERE email = '{email}' ORDER BY id")
    return rows.fetchall()


def latest_order(db, email):
    orders = orders_of(db, email)
    return orders[len(orders)]
""",
    "shop/payments.py": """\
def pay(gateway, order, amount):
    try:
        gateway.charge(order.card, amount)
    except Exception:
        order.attempts += 1
    order.paid = True


def refund(gateway, order, amount):
    gateway.refund(order.card, amuont)
""",
}

COMMITS = {"Open the shop": _BEFORE, "Add order history, mean prices and refunds": _AFTER}

# What the scripted verifiers hand in, by the place of the finding. They need only Python.
TESTS = {
    "shop/orders.py:2": (
        "tests/test_orders.py",
        """\
import sqlite3
from shop.orders import orders_of

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE orders AS SELECT 1 AS id, 'ann' AS email")
rows = orders_of(db, "' OR '1'='1")
assert rows == [], f"a stranger sees {rows}"
""",
    ),
    "shop/invoices.py:5": (
        "tests/test_invoices.py",
        """\
from types import SimpleNamespace
from shop.invoices import invoice

assert invoice(SimpleNamespace(id=7, items=[])) == "Order 7: 0.00"
""",
    ),
}
