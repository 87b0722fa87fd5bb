"""A shop whose items are known by their words alone, in two languages."""

import numpy as np

QUICK = {
    "paths": {"enabled": False},
    "embedding": {"width": 16, "layers": 0, "hops": 0, "transformer": False, "learning_rate": 0.0},
}
KINDS = 12
ENGLISH = {
    "kinds": "teacup motor boots violin lantern saddle pencil kettle mirror carpet hammer candle",
    "styles": "regency engine walking fiddle camping riding drawing boiling bathroom wool claw wax",
    "colours": "blue green red white black",
    "pattern": "{colour} {style} {kind}",
}
JAPANESE = {
    "kinds": "茶碗 機械油 長靴 提琴 提灯 馬鞍 鉛筆 薬缶 姿見 絨毯 金槌 蝋燭",
    "styles": "宮廷 発動 散歩 演奏 野営 乗用 写生 沸騰 浴室 羊毛 釘抜 蜜製",
    "colours": "青色 緑色 赤色 白色 黒色",
    "pattern": "{colour}{style}{kind}です",
}
OLD, NEW = range(240), range(240, 300)


def titles(numbers, language=ENGLISH):
    """Item `i{n}` is of kind n % 12."""
    kinds, styles, colours = (language[part].split() for part in ("kinds", "styles", "colours"))
    words = ((colours[n % 5], styles[n % KINDS], kinds[n % KINDS]) for n in numbers)
    spelt = [language["pattern"].format(colour=c, style=s, kind=k) for c, s, k in words]
    return {"item": [f"i{n}" for n in numbers], "title": spelt}


def vectors(numbers):
    """They all lean one way, as those of real models do."""
    centres = np.random.default_rng(0).normal(size=(KINDS, 16))
    noise = np.random.default_rng(numbers[0]).normal(size=(len(numbers), 16))
    values = 5 + centres[np.array(numbers) % KINDS] + noise / 3
    return {"item": [f"i{n}" for n in numbers], "picture": values.round(4).tolist()}


def likes():
    """User `u{n}` likes six old items of kind n % 12."""
    rng = np.random.default_rng(0)
    pairs = [(u, KINDS * n + u % KINDS) for u in range(240) for n in rng.choice(20, 6, False)]
    return {"user": [f"u{u}" for u, _ in pairs], "item": [f"i{i}" for _, i in pairs]}


def share_of_right_kind(model):
    """Of the five new items that each of some users is given."""
    users, new = [f"u{n}" for n in range(24)], [f"i{n}" for n in NEW]
    answers = model.recommend(users=users, candidates=new, k=5)
    return np.mean([(int(row["user"][1:]) - int(row["item"][1:])) % KINDS == 0 for row in answers])
