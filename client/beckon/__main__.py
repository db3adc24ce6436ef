from beckon.cli import main

main()
