// The gallery's page.
import { installBulk } from "../gallery/bulk.js";
import { installHistogram, installSavedViews } from "../gallery/filters.js";
import { installNews } from "../gallery/news.js";
import { installPictures } from "../gallery/pictures.js";
import { installCommands } from "../lib/commands.js";
import { installMenus } from "../lib/menus.js";

installMenus();
installHistogram();
installNews();
installPictures();
installBulk();
installSavedViews();
installCommands({ filter: () => document.getElementById("where").focus() });
