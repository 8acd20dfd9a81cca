/** The member's name. The others are the agents' service account, and the server's user and audience, as upstream has them. */
export const tunnelNames = {
  member: 'konnectivity-server',
  agent: 'konnectivity-agent',
  server: 'system:konnectivity-server',
};
