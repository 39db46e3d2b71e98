"""The server: an HTTP API and pages to explore a store, both thin fronts over `Store`."""

from coocdb.runtime.extras import require

for _package in ("fastapi", "jinja2", "python_multipart", "uvicorn"):
    require(_package, "web", "serve")
