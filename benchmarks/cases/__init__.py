"""The benchmark cases. The runner finds every function under `@case` in this folder."""
