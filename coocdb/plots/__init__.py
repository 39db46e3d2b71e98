"""Drawing figures with matplotlib. `analysis/plots.py` reads what they show from a store."""

from coocdb.runtime.extras import require

require("matplotlib", "plot", "plot")
