"""`dae serve RUN|INDEX`: click on scans and see their matches in a browser."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from dae.cli.options import add_device


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("index", type=Path, metavar="RUN|INDEX")
    add("--port", type=int, default=8642, help="on 127.0.0.1; 0 takes a free one (default: 8642)")
    add("--no-browser", action="store_true", help="only print the page's address")
    add_device(parser, "cpu")


def run(arguments: Namespace) -> None:
    import threading
    import webbrowser

    from dae.index import Index
    from dae.support.progress import say
    from dae.web import create_app, listen, make_server

    index = Index.open(arguments.index, arguments.device)
    with listen(arguments.port) as listener:
        say("Warming up")
        server = make_server(create_app(index))
        address = "http://{}:{}/".format(*listener.getsockname())
        print(f"Serving {len(index):,} models at {address} (Ctrl-C stops)", flush=True)
        if not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run([listener])
