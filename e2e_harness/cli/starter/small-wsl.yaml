# yaml-language-server: $schema=../.schemas/description.json
# A machine of your own. With the line above, an editor completes and checks the keys.
extends: wsl2
memory: 16 GiB
