from cellkin.cli import main

main()
