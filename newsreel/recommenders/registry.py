"""The built-in recommenders. A new family is one file and one entry here."""

from newsreel.recommenders import combiners, counts, pairs, terms
from newsreel.recommenders.definition import Definition

BUILT_IN: dict[str, Definition] = {
    definition.name: definition
    for family in (counts, pairs, terms, combiners)
    for definition in family.DEFINITIONS
}
