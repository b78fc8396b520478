from airschool.cli.main import main

main()
