from tests.support.stock import episode, stock


def test_compare_says_what_is_wrong(client, library):
    ids = [each.id for each in stock(library, [episode() for _ in range(10)])]
    for given in [], ids[:1], ids[:1] * 2, ids:
        response = client.get("/compare", params={"e": given})
        assert (response.status_code, "2 to 9 different" in response.text) == (400, True)
    response = client.get("/compare", params={"e": [ids[0], "gone\0"]})
    assert (response.status_code, "no episode" in response.text) == (404, True)
    assert client.get("/compare", params={"e": ids[:2], "step": -1}).status_code == 400
    assert "actions are the same" in client.get("/compare", params={"e": ids[:9]}).text


def test_episodes_without_steps_can_be_compared(client, library):
    stored = stock(library, [episode(length=None, env=None, run="<i>"), episode(length=0)])
    response = client.get("/compare", params={"e": [each.id for each in stored], "step": 5})
    assert (response.status_code, "<i>" in response.text) == (200, False)
