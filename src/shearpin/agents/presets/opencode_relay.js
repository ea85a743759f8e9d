// This opencode plugin prints retries and the spend of sub-agents, which `opencode run` does not report.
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
