from slopewise.cli.main import main

main()
