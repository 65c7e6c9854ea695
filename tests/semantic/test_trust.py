"""A model counts only as far as it works on the collection."""

import random

import numpy as np

from sheaf import v1
from tests.support.meaning import CAR, NOTES, embedded

_SYLLABLES = "가나다라마바사아자차카타파하고노도로모보소오조초구누두루무부수우주기니리미비시이지"


def korean_notes():
    chance = random.Random(0)
    words = ["".join(chance.choices(_SYLLABLES, k=3)) for _ in range(2000)]
    return {f"ko/{n}.md": " ".join(chance.choices(words, k=40)) + "." for n in range(100)}


def test_an_english_model_changes_nothing_in_korean_and_still_helps_in_english(start, tmp_path):
    with start(tmp_path, embedding_model="english") as sheaf:
        sheaf.write(NOTES | korean_notes())
        embedded(sheaf)
        for question in (text[:19] for text in list(korean_notes().values())[:3]):
            assert sheaf.ranking(question) == sheaf.ranking(question, retrieval=v1.RETRIEVAL_WORDS)
        assert sheaf.find(CAR)[0] == "home/car.md"


def test_the_multilingual_model_finds_korean_in_other_words_and_from_english(start, tmp_path):
    documents = {
        "차.md": "자동차 시동이 걸리지 않으면 배터리가 방전된 것이다. 보험사의 긴급 출동을 부른다.",
        "빵.md": "반죽을 십 분 동안 치대고 하룻밤 발효시킨 다음 뜨거운 오븐에서 굽는다.",
        "급여.md": "월급은 매달 이십오 일에 본인 명의의 은행 계좌로 입금된다.",
    }
    with start(tmp_path, embedding_model="multilingual") as sheaf:
        sheaf.write(documents)
        embedded(sheaf)
        assert not sheaf.find("봉급 언제 받나요", retrieval=v1.RETRIEVAL_WORDS)
        assert (sheaf.find("봉급 언제 받나요")[0], sheaf.find(CAR)[0]) == ("급여.md", "차.md")


def test_a_model_that_gives_noise_is_ignored(sheaf, server):
    def noise(text):
        return np.random.default_rng(list(text.encode())).normal(size=384)

    server.vectors = lambda inputs: list(map(noise, inputs))
    sheaf.write(
        NOTES
        | {f"{n}.md": f"Station {n} reported " + " ".join(f"w{n}x{k}" for k in range(20)) for n in range(30)}
    )
    embedded(sheaf)
    assert sheaf.ranking("yeast station") == sheaf.ranking("yeast station", retrieval=v1.RETRIEVAL_WORDS)


def test_near_duplicates_are_not_held_against_a_model(sheaf):
    line = "The nightly job finished without errors and wrote its report to the usual shared folder"
    sheaf.write(NOTES | {f"log/{n}.md": f"{line}, run {n}." for n in range(120)})
    embedded(sheaf)
    assert sheaf.find(CAR)[0] == "home/car.md"
