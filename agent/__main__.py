from labhand.agent.cli.main import main

main()
