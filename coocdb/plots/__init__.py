"""Figures, drawn with matplotlib."""

from coocdb.runtime.extras import require

require("matplotlib", "plot", "plot")
