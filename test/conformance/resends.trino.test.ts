import { resendsHold } from './resends.js';

resendsHold(['the lake, on Trino'], 20);
