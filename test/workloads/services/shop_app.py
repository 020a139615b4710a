"""A Flask service whose handler spends three parts of its time on prices, and one on tax."""

from flask import Flask

app = Flask(__name__)


def price_basket():
    total = 0
    for item in range(90_000):
        total += item % 7
    return total


def add_tax():
    total = 0
    for item in range(30_000):
        total += item % 7
    return total


@app.route("/")
def handle_order():
    return str(price_basket() + add_tax())
