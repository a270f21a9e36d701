// Asking the server, which knows the rules and holds the engine.

export async function ask(route, question, signal) {
  const options = question && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(question),
  };
  const response = await fetch(`api/${route}`, { ...options, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("wallzero does not answer. Start it again, then reload.");
  });
  const answer = await response.json();
  signal?.throwIfAborted();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
