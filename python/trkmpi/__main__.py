from trkmpi.cli import main

main()
