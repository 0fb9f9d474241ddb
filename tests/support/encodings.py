"""Small source files in the encodings that people still use."""

WORDS = {
    "gbk": ("计算订单的总价，包括运费", "数量不能为负数"),  # noqa: RUF001
    "big5": ("計算訂單的總價，包括運費", "數量不能為負數"),  # noqa: RUF001
    "cp932": ("注文の合計を計算して表示する", "数量が正しくありません"),
    "euc-jp": ("注文の合計を計算して表示する", "数量が正しくありません"),
    "euc-kr": ("주문의 합계를 계산합니다", "수량이 올바르지 않습니다"),
    "cp1251": ("Считает общую сумму заказа", "неверное количество"),
    "koi8-r": ("Считает общую сумму заказа", "неверное количество"),
    "cp866": ("Считает общую сумму заказа", "неверное количество"),
    "cp1253": ("Υπολογίζει το σύνολο της παραγγελίας", "λάθος ποσότητα"),
    "cp1250": ("Oblicza łączną wartość zamówienia", "błędna ilość"),
    "cp1252": ("Berechnet die Größe der Bestellung", "ungültige Menge – 5 €"),  # noqa: RUF001
}


def source(encoding, limit=0):
    """A file whose comment stands too far from the line with `limit` to share its hunk."""
    comment, message = WORDS[encoding]
    steps = "".join(f"    total += prices[{n}] * count\n" for n in range(20))
    return (
        f"# {comment}\ndef total_of(prices, count):\n    total = 0\n{steps}"
        f'    if count < {limit}:\n        raise ValueError("{message}")\n    return total\n'
    )
