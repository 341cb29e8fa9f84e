"""MONAI Label's web app, closed to web pages. Importable only in the server's own environment.

Listening on 127.0.0.1 keeps other computers out, but not a page in the user's browser: the stock app lets
any origin read the scans, and its setting for that stops version 0.8.5 from starting.
"""

from typing import Any

from fastapi import FastAPI
from monailabel.app import app as stock_app
from monailabel.app import lifespan
from monailabel.endpoints.train import run_model
from monailabel.interfaces.utils.app import app_instance
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

_OWN_NAMES = ("127.0.0.1", "localhost")

_routes = FastAPI(lifespan=lifespan, openapi_url=None)


@_routes.post("/train/{model}")
async def _train(
    model: str, params: dict | None = None, run_sync: bool = False, enqueue: bool = False
) -> Any:
    app_instance().check_training(model, params or {})
    return run_model(model, params, run_sync, enqueue)


_routes.mount("/", stock_app)


async def app(scope: dict[str, Any], receive: Any, send: Any) -> None:
    is_allowed = scope["type"] == "lifespan" or _is_local(Headers(scope=scope))
    refusal = JSONResponse({"detail": "this server answers only programs on its own computer"}, 403)
    await (_routes if is_allowed else refusal)(scope, receive, send)


def _is_local(headers: Headers) -> bool:
    """Browsers state the page's origin; a page whose own name leads here gives that name as the host."""
    host = headers.get("host", "")
    return host.partition(":")[0] in _OWN_NAMES and headers.get("origin") in (None, f"http://{host}")
