"""The built-in recommenders. A new family is one file and one entry here."""

from newsreel.recommenders import arrivals, blend, combiners, counts, pairs, rules, stan, terms, trending
from newsreel.recommenders.definition import Definition

BUILT_IN: dict[str, Definition] = {
    definition.name: definition
    for family in (counts, pairs, terms, combiners, trending, arrivals, rules, stan, blend)
    for definition in family.DEFINITIONS
}
