import type { BusAddress } from '../bus/options.ts';
import { Client } from './client.ts';

export async function withClient<T>(use: (client: Client) => Promise<T>, address?: BusAddress): Promise<T> {
  const client = await Client.connect(address);
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}
