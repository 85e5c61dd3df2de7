import redtape_eval

test_policies = redtape_eval.policy_tests("pack", events=100, critic="openai:gpt-5")
