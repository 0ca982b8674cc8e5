import os

import pytest

from newsreel.recommenders.registry import BUILT_IN
from newsreel.testing import check_recommender
from tests.needs import need


def spacy_model():
    model = os.environ.get("NEWSREEL_TEST_SPACY_MODEL")
    need(model, "no German spaCy model; name one in NEWSREEL_TEST_SPACY_MODEL")
    return model


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_passes_the_shared_checks(name):
    check_recommender(f"{name}:model={spacy_model()}" if name == "similarity-entities" else name)


def test_entities_are_people_places_and_organisations():
    from newsreel.recommenders.analysis import entities

    found = entities(spacy_model())("Angela Merkel fuhr am Montag nach Hamburg. In Hamburg regnete es.")
    assert found == {"angela merkel": 1, "hamburg": 2}
