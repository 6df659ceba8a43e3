"""Draws the comparison with kube-scheduler as an SVG bar chart that reads on light and dark pages."""

_LEFT, _LONGEST_BAR, _ROW = 80, 460, 44
_OURS, _THEIRS, _TEXT = "#2f7fd1", "#9aa3ad", "#77808a"


def chart(rates):
    """`rates` has, for each workload, our pods a CPU-second and kube-scheduler's."""
    unit = _LONGEST_BAR / max(map(max, rates.values()))
    marks = [
        f'<text x="{_LEFT}" y="16">Pods placed for each second of CPU time: '
        f'<tspan fill="{_OURS}" font-weight="bold">Roadstead</tspan> and kube-scheduler</text>'
    ]
    for index, (name, (ours, theirs)) in enumerate(rates.items()):
        top = 32 + index * _ROW
        marks.append(f'<text x="{_LEFT - 10}" y="{top + 21}" text-anchor="end">{name}</text>')
        marks += _bar(top, ours * unit, _OURS, f"{ours:,.0f} ({ours / theirs:.0f} times)")
        marks += _bar(top + 17, theirs * unit, _THEIRS, f"{theirs:,.0f}")
    size = f'width="680" height="{32 + len(rates) * _ROW}"'
    font = f'font-family="sans-serif" font-size="13" fill="{_TEXT}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *marks, "</svg>\n"])


def _bar(top, length, colour, label):
    return [
        f'<rect x="{_LEFT}" y="{top}" width="{length:.1f}" height="15" fill="{colour}"/>',
        f'<text x="{_LEFT + length + 6:.0f}" y="{top + 12}">{label}</text>',
    ]
