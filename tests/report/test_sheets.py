"""Tables in every output style."""

import io

from mbtool.report import sheets

AWKWARD = r"=1+1 <b>[red] $x_1$ | 日本"


def test_users_text_stays_text_in_every_style():
    def written(write, content):
        write(file := io.StringIO(), content)
        return file.getvalue()

    sheet = [sheets.Sheet("title", ["name"], [], [[AWKWARD]])]
    assert AWKWARD in written(sheets.write_terminal, sheet)
    assert r"=1+1 \<b\>\[red\] \$x\_1\$ \| 日本" in written(sheets.write_markdown, sheet)
    latex = r"=1+1 \textless{}b\textgreater{}{[}red{]} \$x\_1\$ \textbar{} 日本"
    assert latex in written(sheets.write_latex, sheet)
    assert written(sheets.write_csv, [{"name": AWKWARD, "gap": -1}]) == f"name,gap\n'{AWKWARD},-1\n"
