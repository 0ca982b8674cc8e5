"""The G1 portal's log, from Globo.com (Moreira et al.): a CSV file of views an hour, and one of articles."""

from collections.abc import Iterator
from functools import partial

from newsreel.logs.arrays import repeated
from newsreel.logs.cells import Layout, read_cells
from newsreel.logs.formats.delimited import layouts
from newsreel.logs.inputs import LogFile
from newsreel.logs.mapping import plain
from newsreel.logs.rows import Format, Reading, Rows

_VIEW = {"time": "click_timestamp", "user": "user_id", "item": "click_article_id", "geo": "click_region"}
_ARTICLE = {"time": "created_at_ts", "item": "article_id", "category": "category_id"}


def _header(columns: dict[str, str], file: LogFile) -> Layout | None:
    if not file.has_line(r"(?i).*article[\s_-]+id"):
        return None
    wanted = set(map(plain, columns.values()))
    return next((layout for layout in layouts(file) if wanted <= set(map(plain, layout.names))), None)


def _read(columns: dict[str, str], file: LogFile, reading: Reading) -> Iterator[Rows]:
    layout = _header(columns, file)
    assert layout is not None
    names = [plain(name).replace(" ", "_") for name in layout.names]
    for cells in read_cells(file, layout, reading.ledger):
        source = dict(zip(names, cells.columns, strict=True))
        picked = {column: source[name] for column, name in columns.items()}
        yield Rows(
            picked | {"publisher": repeated("globo", len(cells.lines))}, cells.lines, partial(dict, source)
        )


CLICKS = Format("globo", lambda file: _header(_VIEW, file) is not None, partial(_read, _VIEW))
ARTICLES = Format(
    "globo-articles",
    lambda file: _header(_ARTICLE, file) is not None,
    partial(_read, _ARTICLE),
    of_articles=True,
)
