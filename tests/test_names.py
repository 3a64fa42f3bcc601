import pytest

from sklearn_pbsom._names import check_distinct


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ada", "Ada"),
        ("Zo\u00eb", "Zoe\u0308"),
        ("ada", "ada\u200b"),
        ("ada", "\ufeffada "),
        ("ada", "ada\ufe0f"),
        ("ada", "ada\u3164"),
        ("ada b", "ada\u00a0b"),
        ("ada", "\uff41da"),
    ],
)
def test_names_that_look_alike_are_refused_and_both_shown(one, other):
    for arguments in ([[one, other]], [[other], [one]]):
        with pytest.raises(ValueError, match="differ only by") as error:
            check_distinct(*arguments)
        for name in (one, other):
            assert ascii(name) in str(error.value)


def test_different_repeated_and_settled_names_pass():
    assert check_distinct(["Zoe", "Zo\u00eb", "Zoe", "a b", "ab", 1, 1.5]) is None
    assert check_distinct(["Ada", "bob"], known=["ada", "Ada"]) is None
