import os
from typing import Annotated

import sentry_sdk
from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from bookshelf import accounts, shelves
from bookshelf.database import Database

sentry_sdk.init()  # it reads SENTRY_DSN and SENTRY_RELEASE

Bearer = Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]


class Login(BaseModel):
    email: str
    password: str = Field(min_length=8)


def create_app(path: str | None = None) -> FastAPI:
    database = Database(path or os.environ.get("BOOKSHELF_DATABASE", "bookshelf.db"))
    app = FastAPI(title="bookshelf")

    def signed_in(bearer: Bearer) -> int:
        reader_id = accounts.reader_of(database, bearer.credentials)
        if reader_id is None:
            raise HTTPException(401, "Sign in first.")
        sentry_sdk.set_user({"id": reader_id})
        return reader_id

    @app.post("/readers", status_code=201)
    def sign_up(login: Login) -> dict:
        if not accounts.sign_up(database, login.email, login.password):
            raise HTTPException(409, "That address is taken.")
        return {"email": login.email}

    @app.post("/sessions", status_code=201)
    def sign_in(login: Login) -> dict:
        if not (token := accounts.sign_in(database, login.email, login.password)):
            raise HTTPException(401, "Wrong address or password.")
        return {"token": token}

    @app.post("/books", status_code=201)
    def add_book(book: shelves.Book, reader_id: Annotated[int, Depends(signed_in)]) -> shelves.Book:
        shelves.shelve(database, reader_id, book)
        return book

    @app.get("/books")
    def list_books(reader_id: Annotated[int, Depends(signed_in)]) -> list[shelves.Book]:
        return shelves.books_of(database, reader_id)

    @app.get("/shelf")
    def show_shelf(reader_id: Annotated[int, Depends(signed_in)]) -> shelves.Summary:
        return shelves.summarise(shelves.books_of(database, reader_id))

    return app
