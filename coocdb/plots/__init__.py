"""Figures, drawn with matplotlib."""

from coocdb.extras import require

require("matplotlib", "plot", "plot")
