from angiolift.cli import main

main()
