model.cuda()
