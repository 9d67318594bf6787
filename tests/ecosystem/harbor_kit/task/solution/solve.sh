#!/bin/bash
set -e
useradd ada
echo "$(($(paste -sd+ numbers))) $UNIT" >sum
