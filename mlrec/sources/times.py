"""Times in any of their usual spellings, as Unix seconds. One with no zone is taken as UTC."""

from dataclasses import dataclass

import polars as pl

from mlrec.sources.table import MISSING, Table

DAY = 86_400
SERIAL_EPOCH = 25_569  # a spreadsheet's number for 1970-01-01
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ZONES = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7}
ZONES |= {"mdt": -6, "pst": -8, "pdt": -7, "cet": 1, "cest": 2}

CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)?"
    rf" ?(?P<zone>{'|'.join(ZONES)})? ?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
GROUPED = (
    r"^(\d{1,3})[,.\s](\d{3})[,.\s](\d{3})(?:[,.\s](\d{3}))?(?:[,.\s](\d{3}))?$"  # 978,300,760
)
PART = r"\d{1,4}|[a-z]{3,9}"
DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?"
    rf"(?P<a>{PART})(?:st|nd|rd|th)?(?P<mark>[-/., ]+)(?P<b>{PART})(?:st|nd|rd|th)?[-/., ]+"
    r"(?P<c>\d{1,4})[, ]*$"
)


@dataclass
class Clock:
    """Reads a column of times. What it learns from a file's first block holds for the rest."""

    order: str | None = None  # `dmy` or `mdy`, for dates such as 01/02/2024
    advice: str = "Write dates as 2024-01-31."  # what to do if that cannot be told
    spelling: str | None = None  # what was understood, in words

    def read(self, table: Table, column: str) -> pl.Series:
        """Int64, null where blank."""
        cells = table.rows[column]
        if cells.dtype in (pl.Datetime, pl.Date):
            self.spelling = "dates"
            return cells.dt.epoch("s")
        if not cells.dtype.is_integer():
            cells = table.raw(column).replace(MISSING, None)
        numbers = cells.cast(pl.Int64, strict=False)
        if numbers.null_count() > cells.null_count():
            plain = cells.str.replace(GROUPED, "$1$2$3$4$5").str.replace(",", ".", literal=True)
            numbers = plain.cast(pl.Float64, strict=False)
        seconds = self._from_numbers(numbers)
        if numbers.null_count() > cells.null_count():
            seconds = seconds.fill_null(self._from_text(table, column, cells))
        wrong = cells.is_not_null() & seconds.is_null()
        table.refuse(wrong, column, "is not a time. Write it as 2024-01-31 or in Unix seconds.")
        return seconds.alias(column)

    def _from_numbers(self, numbers: pl.Series) -> pl.Series:
        if not numbers.count():
            return numbers.cast(pl.Int64)
        ends = numbers.to_frame("n").select(low=pl.min("n"), high=pl.max("n"))
        low, high = ends.row(0)
        whole = numbers.cast(pl.Int64, strict=False)
        if self.spelling in (None, "spreadsheet days") and low >= 20_000 and high < 80_000:
            self.spelling = "spreadsheet days"
            return ((numbers - SERIAL_EPOCH) * DAY).round().cast(pl.Int64, strict=False)
        for digits, pattern in ((1e4, "%Y%m%d"), (1e10, "%Y%m%d%H%M%S")):
            if low >= 1900 * digits and high < 2100 * digits:
                dates = whole.cast(pl.String).str.to_datetime(pattern, strict=False)
                if dates.count() == numbers.count():
                    self.spelling = "dates"
                    return dates.dt.epoch("s")
        # 1e11 seconds is the year 5138, and 1e11 milliseconds 1973.
        size = max(high, -low)
        self.spelling = "seconds"
        for least, unit in ((11, "milliseconds"), (14, "microseconds"), (17, "nanoseconds")):
            if size >= 10**least:
                self.spelling = unit
                whole = whole.zip_with(whole.abs() < 2**32, whole // 1000)
        return whole

    def _from_text(self, table: Table, column: str, cells: pl.Series) -> pl.Series:
        self.spelling = "dates"
        iso = cells.str.replace(r"^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)Z?$", "${1} ${2}")
        if (iso.str.len_bytes() == 19).all():  # The commonest spelling has a quicker way.
            seconds = iso.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False).dt.epoch("s")
            if seconds.null_count() == cells.null_count() and iso.str.contains(r"^\d{4}-").all():
                return seconds
        parts = _parts(cells.drop_nulls().unique())
        if self.order is None and (open_ := parts.filter("open")).height:
            if (open_["a"] > 12).any():
                self.order = "dmy"
            elif (open_["b"] > 12).any():
                self.order = "mdy"
            else:
                unclear = cells.is_in(open_.filter(pl.col("a") != pl.col("b"))["cell"].implode())
                table.refuse(unclear, column, f"may have the day or the month first. {self.advice}")
        seconds = parts.select(_seconds(self.order)).to_series()
        return cells.replace_strict(parts["cell"], seconds, default=None, return_dtype=pl.Int64)


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Each time's clock, and its date's three numbers `a, b, c` in the order written."""
    text = pl.col("cell").str.normalize("NFKC").str.to_lowercase()
    date = text.str.replace(rf"(?:t|,? +(?:at )?){CLOCK}", " ")
    months = {name: str(number) for number, name in enumerate(MONTHS, 1)}
    a, b = pl.col("a"), pl.col("b")
    return (
        cells.to_frame("cell")
        .with_columns(clock=text.str.extract_groups(CLOCK), date=date.str.extract_groups(DATE))
        .unnest("clock", "date")
        .with_columns(
            year_first=a.str.contains(r"^\d{4}$"),
            month_first=a.str.contains("[a-z]"),
            day_first=b.str.contains("[a-z]") | pl.col("mark").str.starts_with("."),
        )
        .with_columns(
            pl.col("a", "b").str.replace("^([a-z]{3}).*", "$1").replace(months),
            open=~pl.any_horizontal("year_first", "month_first", "day_first"),
        )
        .with_columns(
            pl.col("a", "b", "c").cast(pl.Int64, strict=False),
            pl.col("hour", "minute", "second", "hours", "minutes").cast(pl.Int64).fill_null(0),
        )
    )


def _seconds(order: str | None) -> pl.Expr:
    a, b, c, year_first = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("year_first")
    month_first = pl.col("month_first") | (pl.col("open") & (order == "mdy"))
    century = pl.when(c >= 100).then(0).when(c >= 69).then(1900).otherwise(2000)
    year = pl.when(year_first).then(a).otherwise(c + century)
    month = pl.when(month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)

    half = pl.col("half").replace_strict({"am": 0, "pm": 12}, default=None)
    hour = pl.coalesce(pl.col("hour") % 12 + half, "hour")
    minute, second = pl.col("minute"), pl.col("second")
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = sign * (pl.col("hours") * 60 + pl.col("minutes"))
    offset += pl.col("zone").replace_strict(ZONES, default=0) * 60
    valid = (pl.col("hour") <= 24) & (minute < 60) & (second <= 60)
    return pl.when(valid).then(date.dt.epoch("s") + (hour * 60 + minute - offset) * 60 + second)
