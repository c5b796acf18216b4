from labhand.clients.cli import main

main()
