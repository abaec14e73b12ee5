Feature: Every general step, where it should pass

  Scenario: Machines by count, and their changes
    Given a simulated machine with 2 "w7900" GPUs
    When I run `ls /dev/dri`
    Then the stdout should have a line matching "^renderD" for each GPU
    And the stdout should have 2 lines matching "^card"
    And the stdout should match /^card1$/
    And the stdout should not match "card2"
    And the stderr should be empty
    Given the tool "lspci" is absent
    When I run `lspci`
    Then the exit status should be 127
    Given the path "/sys/module/amdgpu/ver*" has the fault "empty"
    When I successfully run `cat /sys/module/amdgpu/version`
    Then the output should contain exactly ""
    When the fault on "/sys/module/amdgpu/ver*" is cleared
    And GPU 1 is busy
    And I run `cat /sys/module/amdgpu/version /sys/class/drm/card1/device/gpu_busy_percent`
    Then the stdout should match "\A\d+\.\d+.*\n100$"
    Given the tool "uname" has the fault "fails: {exit: 3, stderr: oops}"
    When I run `uname -r`
    Then the exit status should be 3
    And the stderr should contain "oops"

  Scenario: A description, and calls
    Given a simulated machine:
      """
      gpus: [{model: h100}]
      """
    And the machine also has:
      """
      tools: {mytool: [{args: ["..."], stdout: '{"gpus": [{"name": "a \"b\"", "ok": true, "n": 8}]}'}]}
      """
    When I run `mytool --port 8000 "two words"`
    Then "mytool" should have been called with "--port 8000 'two words'"
    And "mytool" should not have been called with "--port 800"
    And "mytool" should have been called 1 time
    And "lspci" should not have been called
    And "lspci" should not be called within 0.1 seconds
    And the JSON output at "gpus.0.name" should be "a \"b\""
    And the JSON output at "gpus.0.ok" should be true
    And the JSON output at "gpus.0.n" should be "8"
    And the JSON output at "gpus.0" should contain "ok"
    And the JSON output at "gpus" should have an item for each GPU
    And the JSON output should have 1 items
    And the JSON output should have an item for each GPU

  Scenario: Files and variables
    Given the simulated machine "%/small.yaml"
    And I set the environment variable "WORD" to "a; b"
    And a file named "~/.bashrc" with:
      """
      echo ${UNTOUCHED} {{ 1 }}
      """
    And I copy "%/index" to "copy"
    And I cd to "copy"
    And an executable named "run" with:
      """
      #!/bin/sh
      printf '%s|' "$@" > made; cat
      """
    When I run `./run ${WORD} '${WORD}' ~/x`
      """
      typed
      """
    Then the stdout should contain:
      """
      typed
      """
    And the file "made" should contain "a; b|$${WORD}|/home/tester/x|"
    And the file "${HOME}/.bashrc" should contain "echo $${UNTOUCHED} {{ 1 }}\n"
    And the file "page.txt" should not contain "other"
    And the file "~/.bashrc" should be unchanged
    And the file "absent" should not exist
    And the file "/proc/version" should contain "6.1.2"
    When I unset the environment variable "WORD"
    And I run `sh -c 'echo [${WORD}]'`
    Then the stdout should contain exactly "[]"
    And the file "made" should be unchanged
    When I run `echo '["a", "b"] C:\rocm' \| cat`
    Then the stdout should contain exactly "["a", "b"] C:\rocm | cat"
    And the stdout should contain "a\", \"b"
    And the file "/dev/null" should exist
    And the directory "~" should exist

  Scenario: Servers
    Given the simulated machine "no-gpu"
    And the directory "%/index" is served on port 8080
    When I run `python -m http.server --bind 127.0.0.1 8000` in background
    Then "http://127.0.0.1:8000/" should answer 200 within 30 seconds
    And the stderr should contain "GET /"
    And the command should still be running
    And "http://localhost:8080/none" should answer 404
    And the answer of "http://127.0.0.1:8080/page.txt" should contain "served"
    When I run `true`
    And I send the signal "TERM" to the command "python -m http.server --bind 127.0.0.1 8000"
    Then the exit status should be 143
    And port 8000 should be closed

  Scenario: Packages and downloads
    Given the simulated machine "no-gpu"
    And the URL "https://example.org/page" serves "%/index/page.txt"
    And the URL "https://example.org/get.sh" serves:
      """
      sudo apt-get install -y make
      """
    When I run `sh -c 'curl -s https://example.org/get.sh | sh; curl -s https://example.org/page'`
    Then the stdout should contain "served"
    And the package "make" should be installed
    And the package "gcc" should not be installed
    When I log in again
    And the machine reboots
    Then the module "ip_tables" should be loaded
    And the module "nouveau" should not be loaded

  Scenario: A terminal, on this real machine
    Given this real machine
    And a clean environment
    When I run `sh -c 'printf "Sure? "; read a; echo "got $a"; cat'` interactively
    And I wait for output to contain "?"
    And I type "y"
    And I wait for output to contain "got y"
    And I close the stdin stream
    Then the exit status should not be 1
    And the output should not contain "got n"
