"""Runs a page's Python blocks, given as JSON, with the names that they take for granted."""

import ast
import asyncio
import json
import sys

import hutch


async def run(page, blocks):
    with hutch.Sandbox(workdir=".") as box:
        names = {"hutch": hutch, "asyncio": asyncio, "user": "ann", "conversation": 1}
        names |= {"code": "print(1)", "attempts": ["print(1)", "print(2)"]}
        for line, text in blocks:
            names["box"] = box
            code = compile("\n" * (line - 1) + text, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if waiting := eval(code, names):
                await waiting


asyncio.run(run(sys.argv[1], json.loads(sys.argv[2])))
