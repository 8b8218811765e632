version: 1
service: bookshelf
