from taskmine.cli.main import main

main()
