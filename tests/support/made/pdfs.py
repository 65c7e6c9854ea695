"""PDF files."""

from collections.abc import Callable
from io import BytesIO

from PIL import Image
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate

STYLES = getSampleStyleSheet()


def drawn(*pages: Callable[[Canvas], object], **options) -> bytes:
    file = BytesIO()
    canvas = Canvas(file, pagesize=(612, 792), invariant=True, **options)
    for draw in pages:
        draw(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def lines(*texts: str, font="Helvetica", size=11, left=72, top=680) -> Callable[[Canvas], None]:
    def draw(canvas):
        canvas.setFont(font, size)
        for number, text in enumerate(texts):
            canvas.drawString(left, top - 1.25 * size * number, text)

    return draw


def scan(canvas: Canvas) -> None:
    canvas.drawImage(ImageReader(Image.new("L", (60, 80), 200)), 0, 0, 612, 792)


def flowed(story: list, on_page=lambda canvas, document: None) -> bytes:
    file = BytesIO()
    SimpleDocTemplate(file, invariant=True).build(story, onFirstPage=on_page, onLaterPages=on_page)
    return file.getvalue()
