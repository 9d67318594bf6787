#!/bin/bash
reward=0
[[ $(cat /app/sum) == "155 apples" ]] && id ada && reward=1
echo $reward >/logs/verifier/reward.txt
