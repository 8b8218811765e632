from pydantic import BaseModel, Field

from bookshelf.database import Database


class Book(BaseModel):
    title: str = Field(min_length=1)
    pages: int = Field(gt=0, lt=100_000)
    rating: int | None = Field(None, ge=1, le=5)


class Summary(BaseModel):
    books: int
    pages: int
    average_rating: float | None


def shelve(database: Database, reader_id: int, book: Book) -> None:
    with database.transaction() as connection:
        connection.execute(
            "INSERT INTO books (reader_id, title, pages, rating) VALUES (?, ?, ?, ?)",
            (reader_id, book.title, book.pages, book.rating),
        )


def books_of(database: Database, reader_id: int) -> list[Book]:
    with database.transaction() as connection:
        rows = connection.execute(
            "SELECT title, pages, rating FROM books WHERE reader_id = ? ORDER BY id", (reader_id,)
        )
        return [Book(**row) for row in rows]


def summarise(books: list[Book]) -> Summary:
    ratings = [book.rating for book in books]
    average = round(sum(ratings) / len(ratings), 1) if ratings else None
    pages = sum(book.pages for book in books)
    return Summary(books=len(books), pages=pages, average_rating=average)
