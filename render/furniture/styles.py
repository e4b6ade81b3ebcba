"""Every class's styles by name, in the order of their numbers."""

from collections.abc import Callable
from functools import partial

from numpy.random import Generator

from render.furniture import bedroom, fixtures, pieces, seating, tables
from render.furniture.parts import Recipe
from render.mesh import Mesh


def _basic(recipe: Callable[[int, Generator], list[Mesh]], *names: str) -> dict[str, Recipe]:
    return {name: partial(recipe, style) for style, name in enumerate(names)}


RECIPES: dict[str, dict[str, Recipe]] = {
    "bathtub": {
        **_basic(pieces.bathtub, "built-in", "free-standing", "claw-foot", "wide"),
        "alcove": fixtures.alcove_tub,
        "deck": fixtures.deck_tub,
    },
    "bed": {
        **_basic(pieces.bed, "divan", "boards", "rails", "platform"),
        "made": bedroom.made_bed,
        "unmade": bedroom.unmade_bed,
        "poster": bedroom.poster_bed,
    },
    "chair": {
        **_basic(pieces.chair, "slatted", "office", "arm", "panel"),
        "dining": seating.dining_chair,
        "shell": seating.shell_chair,
        "padded": seating.padded_chair,
        "executive": seating.executive_chair,
        "club": seating.club_chair,
        "tub": seating.tub_chair,
    },
    "desk": {
        **_basic(pieces.desk, "pedestal", "double", "wing", "shelves"),
        "writing": tables.writing_desk,
        "office": tables.office_desk,
        "computer": tables.computer_desk,
        "hutch": tables.hutch_desk,
        "corner": tables.corner_desk,
    },
    "dresser": {
        **_basic(pieces.dresser, "wide", "tall", "legs", "mirror"),
        "tallboy": bedroom.tallboy,
        "sideboard": bedroom.sideboard,
        "plain": bedroom.plain_chest,
    },
    "monitor": {
        **_basic(pieces.monitor, "disc", "plate", "feet", "tube"),
        "thick": fixtures.thick_monitor,
        "wide": fixtures.wide_monitor,
    },
    "night_stand": {
        **_basic(pieces.night_stand, "drawers", "legs", "shelf", "cabinet"),
        "chest": bedroom.bedside_chest,
        "cubby": bedroom.bedside_cubby,
    },
    "sofa": {
        **_basic(pieces.sofa, "three-seat", "two-seat", "chaise", "armless"),
        "stuffed": seating.stuffed_sofa,
        "futon": seating.futon,
        "corner": seating.corner_sofa,
    },
    "table": {
        **_basic(pieces.table, "dining", "pedestal", "coffee", "trestle"),
        "oval": tables.oval_table,
        "chest": tables.chest_table,
        "long": tables.long_table,
        "covered": tables.covered_table,
        "side": tables.side_table,
        "round coffee": tables.round_coffee_table,
    },
    "toilet": {
        **_basic(pieces.toilet, "closed", "open", "one-piece", "tankless"),
        "close-coupled": fixtures.close_coupled_toilet,
        "flush valve": fixtures.flush_valve_toilet,
    },
}
