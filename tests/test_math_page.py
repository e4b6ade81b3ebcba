import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "math.md"


def test_every_link_leads_to_a_definition():
    links = re.findall(r"\[(`?)([\w.]+)`?\]\(([^)]+)\)", PAGE.read_text("utf-8"))
    assert len(links) > 50
    for is_code, name, target in links:
        source = (PAGE.parent / target).read_text("utf-8")
        for part in name.split(".") if is_code else ():
            definition = rf"(^|\b(def|class|struct|void) ){part}\b"
            assert re.search(definition, source, re.MULTILINE), f"{target} does not define {part}"
