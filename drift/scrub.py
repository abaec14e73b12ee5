"""Replace what identifies a machine or a person, the same way everywhere, so references still join.

A replacement is made from the order in which things are met, never from the thing itself.
So it cannot be reversed, and scrubbing a scrubbed capture changes nothing.
"""

import hashlib
import re
from collections.abc import Iterable

from e2e_harness.drift.rules import listed

HOST, USER = "simulated", "tester"  # as on every simulated machine

_WHOLE_WORD_BELOW = 6  # a shorter name counts only as a whole word: "max" is in `mem_clk_max`
_SHORTEST_SERIAL = 6  # a shorter one could be any reading

_HEX = "[0-9a-fA-F]"
_ID_LABEL = r"(?:(?:unique|hive)[ _]?id|serial(?:[ _]?num(?:ber)?)?|pdi|fabric[ _]guid)"
# A label, then what text, JSON, KFD and XML put between it and its value.
_LABELLED = re.compile(
    rf"(?<![a-z]){_ID_LABEL}(?:\"?[ \t]*[:=][ \t]*\"?|>|[ ](?=\d))([\w-]*\d[\w-]*)", re.IGNORECASE
)
_SHORT_UUID = re.compile(rf"GPU-({_HEX}{{16}})\b")
_UUID = re.compile(rf"(?<!{_HEX}){_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}(?!{_HEX})")
_MAC = re.compile(rf"(?<![\w:-]){_HEX}{{2}}(?:[:-]{_HEX}{{2}}){{5,7}}(?![\w:-])")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = re.compile(rf"(?<![\w.-])(?:{_OCTET}\.){{3}}{_OCTET}(?![\w-]|\.\d)")
_IPV6 = re.compile(rf"(?<![\w:])[23f]{_HEX}{{3}}(?:(?::{_HEX}{{1,4}}){{7}}|[\w:]*::[\w:]*)")
_VERSION = re.compile(r"version|firmware|bios|fw|driver|^GPU\t|=>", re.IGNORECASE)
_ITEM_END = re.compile(r'(?<=[\r\n])|(?=, ?")')  # of a line, or of a member in one-line JSON
_BUILDER = re.compile(r"(?<=\()[^\s()@]+@[^\s()]+(?=\))")
_HOME = re.compile(r"(/home/|\\Users\\|/Users/)[^/\\\s\"]+")
_TOKEN = re.compile(rf"(?<![0-9A-Za-z])(?:0x)?({_HEX}{{{_SHORTEST_SERIAL},20}})(?![0-9A-Za-z])")


class Scrubber:
    """Call `learn` on every text before scrubbing any: only a later one may label a serial."""

    def __init__(self, hosts: Iterable[str] = (), users: Iterable[str] = ()) -> None:
        hosts = [name for host in hosts for name in (host, host.partition(".")[0])]
        names = dict.fromkeys(users, USER) | dict.fromkeys(hosts, HOST)
        common = re.compile("|".join(listed("common_names")), re.IGNORECASE)
        telling = [name for name in names if not common.fullmatch(name)]
        self._names = {name.lower(): names[name] for name in telling}
        self._name = _any_of(map(_name_pattern, telling), re.IGNORECASE)
        self._numbers: dict[int, int] = {}
        self._serials: dict[str, str] = {}
        self._others: dict[str, str] = {}

    def learn(self, text: str, *, base: int = 0) -> None:
        """Note the serials that `text` labels."""
        for value in (*_LABELLED.findall(text), *_SHORT_UUID.findall(text)):
            self.learn_value(value, base=base)

    def learn_value(self, value: str, *, base: int = 0) -> None:
        """Note one serial. KFD prints in base 10 the 64-bit ids that all others print in hex."""
        in_hex = re.fullmatch(rf"0x{_HEX}{{1,16}}|{_HEX}{{{'1,' * (base == 16)}16}}", value)
        if base == 10 and re.fullmatch("[0-9]{1,20}", value):
            self._learn_number(int(value))
        elif in_hex:
            self._learn_number(int(value, 16))
        elif len(value) >= _SHORTEST_SERIAL and value.strip("0"):
            self._serials.setdefault(value, _like(value, f"serial {len(self._serials)}"))

    def ids(self, text: str) -> str:
        """Replace the 64-bit ids alone, in either base: all that a file of numbers can hold."""
        return _TOKEN.sub(self._token, text) if self._numbers else text

    def text(self, text: str) -> str:
        text = self.ids(_UUID.sub(self._other, text))
        if self._serials:
            serials = _any_of(map(re.escape, self._serials))
            text = serials.sub(lambda match: self._serials[match[0]], text)
        text = _IPV6.sub(self._other, _MAC.sub(self._other, text))
        if _IPV4.search(text):
            items = _ITEM_END.split(text)  # one that names a version keeps its four numbers
            text = "".join(s if _VERSION.search(s) else _IPV4.sub(self._other, s) for s in items)
        text = self._name.sub(lambda match: self._names.get(match[0].lower(), HOST), text)
        return _HOME.sub(rf"\1{USER}", _BUILDER.sub("builder@buildhost", text))

    def _learn_number(self, value: int) -> None:
        if value >= 16 ** (_SHORTEST_SERIAL - 1) and value not in self._numbers:
            digest = hashlib.sha256(f"id {len(self._numbers)}".encode()).digest()
            self._numbers[value] = int.from_bytes(digest[:8], "big") | 1 << 63

    def _token(self, match: re.Match[str]) -> str:
        digits = match[1]
        if match[0].isdecimal() and int(digits) in self._numbers:
            return str(self._numbers[int(digits)])
        if int(digits, 16) in self._numbers:
            stand_in = f"{self._numbers[int(digits, 16)]:016x}"
            return match[0].replace(digits, stand_in.upper() if digits.isupper() else stand_in)
        return match[0]

    def _other(self, match: re.Match[str]) -> str:
        found, count = match[0].lower(), len(self._others)
        if not found.strip("0f:.-"):
            return match[0]
        if match.re is _IPV4:
            stand_in = f"192.0.2.{count % 254 + 1}"  # these two ranges are kept for examples
        elif match.re is _IPV6:
            stand_in = f"2001:db8::{count + 1:x}"
        else:
            stand_in = _like(found, f"other {count}", "0123456789abcdef")
        return self._others.setdefault(found, stand_in)


def _name_pattern(name: str) -> str:
    escaped = re.escape(name)
    return escaped if len(name) >= _WHOLE_WORD_BELOW else rf"(?<!\w)(?-i:{escaped})(?!\w)"


def _any_of(patterns: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    """Match any of the patterns, trying the longest first. With none, nothing matches."""
    return re.compile("|".join(sorted(patterns, key=len, reverse=True)) or "(?!)", flags)


def _like(value: str, seed: str, alphabet: str = "0123456789") -> str:
    """Replace the letters and digits of `value`, and keep its punctuation."""
    noise = hashlib.shake_128(seed.encode()).digest(len(value))
    pairs = zip(value, noise, strict=True)
    return "".join(alphabet[byte % len(alphabet)] if c.isalnum() else c for c, byte in pairs)
