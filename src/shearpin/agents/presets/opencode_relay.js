// An opencode plugin. `opencode run` says nothing of retries, nor of what sub-agents spend; this does.
const print = (event) => process.stdout.write(JSON.stringify(event) + "\n");

export const ShearpinRelay = async () => ({
  event: async ({ event: { type, properties } }) => {
    if (type === "session.status" && properties.status.type === "retry") {
      print(properties.status);
    } else if (type === "message.updated" && properties.info.role === "assistant") {
      const { id, providerID, modelID, tokens, cost } = properties.info;
      print({ type: "spend", messageID: id, providerID, modelID, tokens, cost });
    }
  },
});
