from taskmine.cli import main

main()
