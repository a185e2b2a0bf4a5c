import pytest
from tokenizers import Tokenizer

from mopt_ros.errors import InputError
from mopt_ros.grounding.clauses import clause_rows, split_clauses


@pytest.fixture(scope="module")
def tokenizer(bundle):
    return Tokenizer.from_file(str(bundle.file("tokenizer.json")))


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("The red-roofed barn.", [("", "the red roofed barn")]),
        ("left car", [("", "left car")]),
        ("black and white van", [("", "black and white van")]),
        ("car to the left of a barn", [("", "car"), ("to the left of", "a barn")]),
        (
            "car at the top left of the view",
            [("", "car"), ("at", "the top left"), ("of", "the view")],
        ),
        ("hut between pond and road", [("", "hut"), ("between", "pond"), ("between", "road")]),
        ("the nearest car", [("the nearest", "car")]),
    ],
)
def test_words_are_cut_at_their_links(text, clauses):
    assert split_clauses(text) == clauses


def test_long_text_loses_no_word(tokenizer):
    text = "very " * 30 + "old barn next to the pond"
    rows = clause_rows(text, tokenizer)
    assert (
        " ".join(
            tokenizer.decode(row[row > 0].tolist()).replace("</w>", " ") for row in rows[:, 0]
        ).split()
        == text.split()
    )


@pytest.mark.parametrize(
    ("text", "fault"), [("?!", "no words"), ("car by tree " * 12, "at most 10")]
)
def test_text_that_cannot_be_read_whole_is_refused(tokenizer, text, fault):
    with pytest.raises(InputError, match=fault):
        clause_rows(text, tokenizer)
