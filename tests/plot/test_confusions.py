from matplotlib.figure import Figure
from sklearn.base import clone

from sklearn_pbsom import DAEMMixture, EMMixture, SpeakerIdentifier
from sklearn_pbsom.plot import ConfusionDisplay, DetDisplay, TrainingCurveDisplay


def test_the_commonest_mistakes_come_first():
    truth, names = [*"aabbbc", "$d"], [*"abccac", "a"]
    display = ConfusionDisplay.from_predictions(truth, names, max_rows=2)
    assert display.confusions[0] == ("b", "c", 2)
    assert [bar.get_width() for bar in display.bars_] == [2, 1]
    assert [t.get_text() for t in display.ax_.get_yticklabels()] == ["b → c", "a → b"]
    assert display.ax_.get_title() == "5 of 7 clips named wrongly; 2 not shown"
    assert not ConfusionDisplay.from_predictions(truth, truth).confusions


def test_systems_on_shared_axes_have_names_of_their_own(pipeline, voices):
    curves, training = Figure().subplots(2)
    for mixture in EMMixture(2), DAEMMixture(2), DAEMMixture(2):
        model = clone(pipeline).set_params(speakeridentifier=SpeakerIdentifier(mixture))
        model.fit(voices.data, voices.target)
        DetDisplay.from_estimator(model, voices.data, voices.target, ax=curves)
        TrainingCurveDisplay.from_estimator(model, speaker="voice01", ax=training)
    names = [text.get_text() for text in curves.get_legend().get_texts()]
    assert [name.split(",")[0] for name in names[:2]] == [
        "EMMixture(2)",
        "DAEMMixture(2)",
    ]
    assert [text.get_text() for text in training.get_legend().get_texts()] == [
        "voice01, EMMixture",
        "voice01, DAEMMixture (2)",
        "voice01, DAEMMixture (3)",
    ]
