apiVersion: v2
name: db
version: 1.0.0
description: A stand-in for a database. It keeps a list of migrations on a volume, behind a password.
