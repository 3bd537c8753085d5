"""Run docs/tutorial.md in a Jupyter kernel, and renew its results, its images and its notebook.

The page is the only source. A `python` or `sh` block is a cell. A `text` block right after it holds
what the cell prints, and an image after that names the file for what it draws.
"""

import base64
import dataclasses
import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode, v4
from traitlets.config import Config

DOCS = Path(__file__).parent.parent
PAGE, NOTEBOOK = DOCS / "tutorial.md", DOCS / "tutorial.ipynb"

_CELL = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>(?s:.*?))\n```\n"
    r"(?:\n```text\n(?P<printed>(?s:.*?))```\n)?"
    r"(?:\n!\[(?P<caption>.*)\]\((?P<image>.*)\)\n)?",
    re.MULTILINE,
)


@dataclasses.dataclass
class Cell:
    language: str
    code: str
    printed: str | None
    """None where the page leaves out what the cell prints."""
    caption: str | None
    image: str | None

    @property
    def source(self) -> str:
        """The code as Jupyter takes it, which saves files and runs commands by itself."""
        if self.language == "sh":
            return f"!{self.code}"
        return re.sub(r"\A# Save this as (\S+\.py)\.", r"%%writefile \1", self.code)

    def to_markdown(self) -> str:
        text = f"```{self.language}\n{self.code}\n```\n"
        if self.printed is not None:
            text += f"\n```text\n{self.printed}```\n"
        if self.image is not None:
            text += f"\n![{self.caption}]({self.image})\n"
        return text

    def to_notebook(self) -> NotebookNode:
        outputs = []
        if self.printed is not None:
            outputs.append(v4.new_output("stream", text=self.printed))
        if self.image is not None and (DOCS / self.image).exists():
            png = base64.b64encode((DOCS / self.image).read_bytes()).decode()
            data = {"image/png": png, "text/plain": self.caption}
            outputs.append(v4.new_output("display_data", data))
        return v4.new_code_cell(self.source, outputs=outputs)


def read_page() -> list[str | Cell]:
    """The page's prose and its cells, in turn."""
    text, parts, start = PAGE.read_text("utf-8"), [], 0
    for found in _CELL.finditer(text):
        parts += [text[start : found.start()], Cell(**found.groupdict())]
        start = found.end()
    return [*parts, text[start:]]


def notebook_of(parts: list[str | Cell]) -> NotebookNode:
    cells = [
        part.to_notebook() if isinstance(part, Cell) else v4.new_markdown_cell(part.strip())
        for part in parts
        if isinstance(part, Cell) or part.strip()
    ]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def execute(notebook: NotebookNode) -> list[NotebookNode]:
    """Run the notebook in an empty folder with this Python, and return its cells of code."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "IPYTHONDIR": folder,
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        }
        # The kernel takes its orders through files in the folder, and not through a port.
        config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
        NotebookClient(notebook, timeout=600, config=config).execute(cwd=folder, env=environment)
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def printed(cell: NotebookNode) -> str:
    return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")


def drawn(cell: NotebookNode) -> list[bytes]:
    images = [output.get("data", {}).get("image/png") for output in cell.outputs]
    return [base64.b64decode(image) for image in images if image]


def main() -> None:
    parts = read_page()
    results = execute(notebook_of(parts))
    for cell, result in zip((x for x in parts if isinstance(x, Cell)), results, strict=True):
        if cell.printed is not None:
            cell.printed = printed(result)
        if cell.image is not None:
            (figure,) = drawn(result)
            (DOCS / cell.image).write_bytes(figure)
    PAGE.write_text("".join(x if isinstance(x, str) else x.to_markdown() for x in parts), "utf-8")
    nbformat.write(notebook_of(parts), NOTEBOOK)


if __name__ == "__main__":
    main()
